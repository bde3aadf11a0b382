"""Measuring a page in the browser."""

WIDTHS = (390, 1280)  # In pixels: a phone, and a laptop.


def overflow(page):
    """By how many pixels the page can be scrolled sideways."""
    return page.evaluate(
        "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    )


def cut_off(page):
    """The texts of the cells and buttons that reach past the page's side, outside the large map."""
    return page.eval_on_selector_all(
        ":is(td, th, button):not(#map *)",
        """elements => {
            const right = element => element.getBoundingClientRect().right;
            return elements.filter(e => right(e) > right(document.body)).map(e => e.textContent);
        }""",
    )


def is_in_sight(locator):
    """Whether the element's first line is on the screen, with nothing cutting or covering it."""
    return locator.evaluate(
        """element => {
            const box = element.getClientRects()[0];
            const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
            return element.contains(document.elementFromPoint(x, y));
        }"""
    )
