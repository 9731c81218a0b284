import itertools

import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from maps.figure import WIDTH, PanelLayout

NAMES = [f"Conventional, observed, {year}–2009" for year in range(2000, 2008)]


@pytest.mark.parametrize("shape", [0.4, 0.63, 1.1, 1.8])
@pytest.mark.parametrize("columns", [None, 2, 4])
def test_titles_and_maps_stay_on_the_page_and_apart(shape, columns):
    layout = PanelLayout.fitting(NAMES, shape, columns, may_turn=True)
    font = FontProperties(size=layout.font_size)
    edges = [0]
    for place in range(layout.columns):
        lines = layout.titles[place].split("\n")
        sizes = [text_to_path.get_text_width_height_descent(line, font, False) for line in lines]
        title_width = max(width for width, _, _ in sizes) / 72
        centre = layout.corner(place)[0] + layout.width / 2
        half = max(title_width, layout.width) / 2
        edges += [centre - half, centre + half]
    assert all(left < right for left, right in itertools.pairwise([*edges, WIDTH]))


def test_a_table_of_tall_maps_is_turned_and_keeps_its_titles():
    layout = PanelLayout.fitting(["a1", "a2", "b1", "b2", "c1", "c2"], 1.8, 2, may_turn=True)
    assert (layout.columns, list(layout.order)) == (3, [0, 2, 4, 1, 3, 5])
    assert layout.titles[:2] == ["(a) a1", "(b) b1"]
