from benchmarks import ingestion


def test_the_benchmark_runs_at_a_tiny_size(capsys):
    ingestion.main(scale=0.02, repeats=1)
    assert capsys.readouterr().out.count("s of CPU") == 4
