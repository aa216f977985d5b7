"""Studies on a user's data, and on a user's checkpoints."""

import numpy as np
import pandas as pd
import pytest
import torch

import fnoflow
from studies import Clone


def test_a_2d_file_replaces_burgers_and_reruns_on_new_content_alone(tmp_path):
    study = Clone.fresh(tmp_path / "a study")
    file = study.folder / "my data.npz"
    a = np.random.default_rng(0).standard_normal((20, 8, 9))
    np.savez(file, a=a, u=np.tanh(a))
    study.set("data", {"file": file.name, "input": "a", "target": "u", "axes": "sample,x,y"})
    study.set("experiments.random", {"grid": {"modes": [2, [3, 2]]}, "table": "table1"})
    study.run()
    runs = pd.read_csv(study.results / "experiments/random/runs.csv")
    assert runs[["modes", "bins", "points"]].values.tolist() == [["2x2", 8, 72], ["3x2", 12, 72]]
    assert not (study.results / "table1_comparison.csv").exists()

    file.touch()
    assert study.pending() == {}
    np.savez(file, a=a, u=np.sin(a))
    pending = study.pending()
    assert (pending["import_data"], pending["train"]) == (1, 2)


def test_a_sweep_of_checkpoints_needs_no_training(tmp_path):
    study = Clone.fresh(tmp_path)
    lines, capacities, gaps = ["Checkpoint;Train loss;Test loss"], [], [0.1, 0.5, 0.2]
    for i, gap in enumerate(gaps):
        torch.manual_seed(i)
        model = fnoflow.FNO(modes=3, width=2)
        torch.save(model.state_dict(), tmp_path / f"={i}.pt")
        capacities.append(fnoflow.capacity(model.to_weights(), 2, 2))
        lines.append(f"={i}.pt;1;{1 + gap}".replace("1.", "1,").replace(",pt", ".pt"))
    (tmp_path / "sweep.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    study.set("experiments", {"mine": {"checkpoints": "sweep.csv"}})
    study.run()

    folder = study.results / "experiments" / "mine"
    table = pd.read_csv(folder / "table.csv", index_col="q")
    assert table.loc[2, "p=2"] == pytest.approx(np.corrcoef(capacities, gaps)[0, 1], abs=1e-4)
    assert pd.read_csv(folder / "runs.csv")["name"].tolist() == ["'=0.pt", "'=1.pt", "'=2.pt"]
    assert not (study.results / "runs").exists()

    (tmp_path / "sweep.csv").write_text("\n".join(lines).replace("1,5", "1,7"))
    pending = study.pending()
    assert "collect" in pending
    assert "import_checkpoint" not in pending


def test_a_sweep_is_never_overwritten_counts_a_model_once_and_may_name_its_depths(tmp_path):
    study = Clone.fresh(tmp_path)
    study.results.mkdir()
    lines = ["checkpoint,train_loss,test_loss,depth"]
    for i in range(6):
        torch.manual_seed(i)
        model = fnoflow.FNO(modes=2 + i, width=2)
        torch.save(model.state_dict(), study.results / f"{i}.pt")
        lines.append(f"{i}.pt,1,{2 + i**2},{'deep' if i % 2 else 'shallow'}")
    torch.save({"model": model.state_dict(), "epoch": 9}, study.results / "again.pt")
    sweep = "\n".join([*lines, "again.pt,1,27,deep"])
    (study.results / "sweep.csv").write_text(sweep)
    entry = {"checkpoints": "results/sweep.csv", "correlate": "scaling", "p": 2, "q": 2}
    study.set("experiments", {"mine": entry | {"table": "sweep"}})
    assert "makes results/sweep.csv, but what is there" in study.run(fails=True)
    assert (study.results / "sweep.csv").read_text() == sweep

    study.set("experiments", {"mine": entry})
    assert "1 of its runs are the same model as another" in study.run()
    runs = fnoflow.load_experiment(study.results / "experiments/mine", p=2, q=2)
    assert runs["own_depth"].tolist() == ["shallow", "deep"] * 3
    expected = np.corrcoef(runs["gap"] / runs["spectral_product"], np.arange(2, 8))[0, 1]
    table = pd.read_csv(study.results / "experiments/mine/table.csv", index_col="q")
    assert table.loc[2, "p=2"] == pytest.approx(expected, abs=1e-4)
    assert "the same model as another: 1 run" in (study.results / "report.html").read_text()


def test_inputs_and_targets_in_four_files(tmp_path):
    study = Clone.fresh(tmp_path)
    a, u = np.random.default_rng(0).standard_normal((2, 9, 8))
    arrays = {"test_target_file": u[6:], "target_file": u[:6], "test_file": a[6:], "file": a[:6]}
    for key, array in arrays.items():
        np.save(tmp_path / key, array)
    study.set("data", {key: f"{key}.npy" for key in arrays})
    study.set("experiments.random", {"grid": {"modes": [2, 3]}})
    study.run("--until", "import_data")
    (made,) = study.results.glob("datasets/*.nc")
    data = fnoflow.load_dataset(made)
    assert np.array_equal([data.a[:, 0], data.u[:, 0]], [a, u])
    assert data.counts == {"train": 6, "test": 3, "holdout": 0}
