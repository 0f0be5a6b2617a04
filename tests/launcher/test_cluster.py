import os

import pytest

from clscope.launcher import cluster


@pytest.mark.parametrize(
    ("variables", "rank", "has_other_ranks"),
    [
        ({}, None, False),
        ({"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "4"}, 0, True),
        ({"PALS_RANKID": "3", "PALS_LOCAL_RANKID": "0", "PALS_LOCAL_SIZE": "1"}, 3, True),
        ({"FLUX_TASK_RANK": "0", "FLUX_JOB_SIZE": "2"}, 0, True),
        ({"FLUX_TASK_RANK": "0", "FLUX_JOB_SIZE": "1", "SLURM_STEP_NUM_TASKS": "8"}, 0, False),
        ({"FLUX_TASK_RANK": "5", "SLURM_PROCID": "1"}, 5, True),
        ({"OMPI_COMM_WORLD_RANK": "2", "FLUX_TASK_RANK": "0"}, 2, True),
    ],
)
def test_the_innermost_launcher_gives_the_rank(monkeypatch, variables, rank, has_other_ranks):
    monkeypatch.setattr(os, "environ", variables)
    assert cluster.rank() == rank
    assert cluster.expand("out.%r.json", 1) == f"out.{rank or 0}.json"
    assert cluster.is_shared("out.json") == has_other_ranks
