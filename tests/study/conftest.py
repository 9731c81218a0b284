import pandas as pd
import pytest

from ozone.cli.main import main
from tests.data_pipeline.made import write


@pytest.fixture
def inspect(capsys, monkeypatch, tmp_path):
    """The exit code and the output, on one line, for a file with some content."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, name="a.csv"):
        if content is not None:
            is_frame = isinstance(content, pd.DataFrame)
            write(tmp_path / name, content.to_csv(index=False) if is_frame else content)
        return main(["inspect", name, *flags]), " ".join(capsys.readouterr().out.split())

    return run
