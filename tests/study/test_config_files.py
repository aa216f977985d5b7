"""A config file means what its writer meant, or the fault is named with its line."""

import pytest

import warm
from fnoflow.errors import InputError
from fnoflow.study.config import read_study
from fnoflow.study.config_files import read_config
from studies import Clone

BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]\n" for i in range(10)
)


@pytest.fixture
def read(tmp_path):
    def study_of(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_text(text, encoding=encoding)
        return read_study(read_config(tmp_path / "c.yaml"))

    return study_of


def test_numbers_and_names_are_as_typed(read):
    study = read(
        "results: 2024.10\nrademacher: off\ndata: {test: 0100, train: 1_000, seed: 0x10}\n"
        "training: {tf32: off, learning_rate: 0.010}\nmodel: {kernel: off}\n"
        "experiments: {1.1: {}, 1.10: {table: 007}, off: {}, no: {}, "
        "2026-01-02: {}, 1: {}, 1.0: {}}",
        encoding="utf-8-sig",
    )
    names = ["1.1", "1.10", "off", "no", "2026-01-02", "1", "1.0"]
    assert [one.name for one in study.experiments] == names
    assert (study.results, study.rademacher) == ("2024.10", None)
    second = study.experiments[1]
    assert (second.data.test, second.data.train, second.data.seed) == (100, 1000, 16)
    assert [second.base[key] for key in ("tf32", "learning_rate", "kernel")] == [
        False,
        0.01,
        "none",
    ]
    assert second.entry.table == "007"


def test_lists_without_spaces_and_small_aliases_are_read(read):
    text = "experiments:\n  a: &a {grid: {modes: [4,8, 12], weight_decay: [0,1e-4]}, p: [1,2,4]}\n"
    first, second = read(text + "  b: {<<: *a, seeds: 2}").experiments
    assert (
        first.choices == second.choices == {"modes": [(4,), (8,), (12,)], "weight_decay": [0, 1e-4]}
    )
    assert first.entry.p == (1, 2, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a:\n  weight_decay: [0,01, 0,05]",
            "line 2: weight_decay has 0,01, .* a point for decimals",
        ),
        ("weight_decay: [0,01]", "weight_decay has 0,01"),
        ("width: [512, 1,024]", "width has 1,024"),
        ("samples: [512, 2,500]", "samples has 2,500"),
        ("learning_rate: [2,5e-4]", "learning_rate has 2,5e-4"),
        ("data: {train: 1.000}", "data.train is '1.000'"),
        ("model: {width: !!int abc}", "model.width is 'abc'"),
        ("p: [1, 1,2, 2]", "p has 1,2"),
        ("panels: [[1,2, 1,2]]", "panels has 1,2"),
        ("training: {learning_rate: 1,5e-3}", "learning_rate has 1,5e-3"),
        ("training:\n  epochs: 1:30", "training.epochs is '1:30'"),
        ("training:\n  epochs: 1\nmodel:\ntraining:\n  seed: 1", "training on lines 1 and 4"),
        ("model:\n  width: [1, 2\ntraining: {}", r"c.yaml, line 3 is not YAML.*from line 2"),
        ("model:\n\twidth: 2", "c.yaml, line 2 is not YAML"),
        ("model: *gone", "line 1 is not YAML.*gone"),
        ("a: 1\nb: \0", "line 2 holds a control character"),
        ("# only a comment", "holds no keys"),
        ("model: &a {width: *a}", r"line 1: \*a refers to itself"),
        ("a: " + "[" * 3000 + "]" * 3000, "nested over 30 deep"),
        (BOMB, "with its aliases, it is over 200,000 values"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_another_encoding_is_named_with_its_line(read, encoding, line):
    with pytest.raises(InputError, match=f"c.yaml is not UTF-8, from line {line}"):
        read("model:\n# réglages", encoding)


def test_snakemake_gets_the_meant_values_with_its_overrides(tmp_path):
    study = Clone.fresh(tmp_path)
    study.config.write_text("experiments: {1.1: {seeds: 010}, 1.10: {seeds: 2}}")
    pending = study.pending("--config", "experiments={1.10: {seeds: 3}}")
    assert (pending["collect"], pending["train"], pending["measure"]) == (2, 10, 13)


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("config/config.yaml", ["-m", "snakemake"]),
        ("mine.yaml", [*warm.FNOFLOW, "run", "--configfile=mine.yaml"]),
    ],
)
def test_a_fault_in_the_yaml_is_named_by_its_line(tmp_path, file, command):
    Clone.fresh(tmp_path)
    (tmp_path / file).write_text("model:\n\twidth: 2")
    assert f"{file}, line 2" in warm.run(*command, "--dry-run", cwd=tmp_path, fails=True)
