import pytest


@pytest.fixture(autouse=True)
def cache_root(tmp_path, monkeypatch):
    """An empty cache, and an empty place for its fallback."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("CLSCOPE_CACHE", str(tmp_path / "cache é"))
    return tmp_path / "cache é"
