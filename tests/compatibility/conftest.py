from tests.support.browser import browser, new_page, visit  # noqa: F401
