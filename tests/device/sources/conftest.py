import pytest

from device.sources.settings import SourceSettings, open_source


@pytest.fixture
def source_for():
    """Opens sources from a URL or from settings, and closes them after the test."""
    sources = []

    def source_for(url, *, around=None, **keys):
        settings = SourceSettings(url=url, **keys) if isinstance(url, str) else url
        sources.append(open_source(settings, **(around or {})))
        return sources[-1]

    yield source_for
    for source in sources:
        source.close()
