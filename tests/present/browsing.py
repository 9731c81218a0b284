"""Opening a report in headless Chromium, and what a reader does there."""

import io
from contextlib import contextmanager

from maps.panels import Outlines

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@contextmanager
def opened(page, study, link="", scripts=True):
    """The open report, which must make no request, log no error and raise no dialog."""
    address = (study.path / "report.html").as_uri()
    local = (address, "data:", "blob:")
    faults = []
    listeners = {
        "request": lambda sent: sent.url.startswith(local) or faults.append(sent.url),
        "console": lambda line: line.type == "error" and faults.append(line.text),
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(address + link)
        if scripts:
            page.wait_for_selector("body[data-ready]")
        yield page
    finally:
        page.goto("about:blank")
        page.emulate_media(media="null")
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert faults == []


def choose(page, **values):
    for control, value in values.items():
        page.select_option(f"#{control}", str(value))
    page.wait_for_selector("body[aria-busy=false]")


def pin(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")
    page.wait_for_selector("body[aria-busy=false]")
    return page.inner_text("#place")


def share_of_frame(study, x, y):
    west, south, east, north = Outlines.around(study.grid).frame
    return (x - west) / (east - west), (north - y) / (north - south)


def on_screen(page, study, x, y):
    page.locator("#map").scroll_into_view_if_needed()
    box = page.locator("#map").bounding_box()
    across, down = share_of_frame(study, x, y)
    return float(box["x"] + across * box["width"]), float(box["y"] + down * box["height"])


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.suggested_filename, io.BytesIO(download.value.path().read_bytes())
