import findings_page


def test_the_page_is_current():
    assert findings_page.PAGE.read_text() == findings_page.render(), findings_page.__doc__
