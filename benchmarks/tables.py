"""Results as Markdown, to three digits."""


def print_table(title: str, corner: str, rows: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n{title}\n\n| {corner} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label, row in rows.items():
        cells = (f"{float(f'{row[c]:.3g}'):g}" if c in row else "" for c in columns)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
