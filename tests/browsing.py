"""Measuring a page in the browser."""

WIDTHS = (390, 1280)  # In pixels: a phone, and a laptop.


def overflow(page):
    """By how many pixels the page can be scrolled sideways."""
    return page.evaluate(
        "document.documentElement.scrollWidth - document.documentElement.clientWidth"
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
