import pytest

from benchmarks import jobs


@pytest.mark.skipif(not jobs.MAKER.exists(), reason="the jobs are not beside the checkout")
@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_job_meets_its_targets(name, tmp_path):
    jobs.write_jobs(tmp_path, seed=0)
    score = jobs.score(name, tmp_path)
    assert score.passed, score


@pytest.mark.parametrize(
    ("file", "target", "rows", "features"),
    [("AirQualityUCI.csv", "C6H6(GT)", 9357, 13), ("winequality-red.csv", "quality", 1599, 11)],
)
def test_files_fit_as_published(facts, shared_data, file, target, rows, features):
    # The linear kernel keeps this quick; what is tested is the reading.
    found = facts("fit", shared_data / "raw" / file, "--target", target, "--kernel", "linear")
    assert (found["rows"], len(found["importances"])) == (rows, features)
    assert not any(column["unreadable"] for column in found["columns"])
    errors = found["targets"][0]["held_out"]
    assert errors["unflagged_rmse"] < errors["baseline_unflagged_rmse"]
