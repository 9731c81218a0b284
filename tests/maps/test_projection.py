import os
import subprocess
import sys

import pytest

from maps import project

LOOK_UP = """
import maps
try:
    print(round(float(maps.project(23, -96)[0])))
except maps.MapError as error:
    print(error)
"""


def test_a_degree_along_a_standard_parallel_keeps_its_length():
    x, _ = project([29.5, 29.5], [-96.5, -95.5])
    assert x[1] - x[0] == pytest.approx(96_966, abs=5)  # On the GRS80 ellipsoid.


@pytest.mark.parametrize("variable", ["PROJ_DATA", "PROJ_LIB"])
def test_a_stray_proj_variable_is_named(variable, tmp_path):
    (tmp_path / "proj.db").write_text("left by another installation")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PROJ_")}
    environment = clean | {variable: str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(
        [sys.executable, "-c", LOOK_UP], env=environment, capture_output=True, text=True, check=True
    )
    assert f"Unset {variable}" in result.stdout
