import pytest

from tokendial.engines import machine

VERSION_2 = {
    "memory.max": "1000",
    "memory.stat": "anon 300\nfile 650\nfile_mapped 100\nanon_thp 9\n",
}
VERSION_1 = {
    "memory/memory.limit_in_bytes": "1000",
    "memory/memory.stat": "rss 5\ntotal_cache 650\ntotal_rss 300\ntotal_mapped_file 100\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1])
def test_in_a_container_every_process_counts_and_the_file_cache_does_not(
    tmp_path, monkeypatch, files
):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    assert machine.free_memory() == 600
