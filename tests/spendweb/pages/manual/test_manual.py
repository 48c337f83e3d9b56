import re
from pathlib import Path
from urllib.parse import urljoin

import pytest

from spendweb.pages.manual import pages

pytestmark = pytest.mark.django_db
ROOT = Path(__file__).parents[4]


def broken(client, address):
    path, _, anchor = address.partition("#")
    reply = client.get(path)
    return reply.status_code != 200 or (anchor and f'id="{anchor}"' not in reply.text)


def test_without_signing_in_every_link_and_picture_of_the_manual_opens(client):
    links = {
        (name, urljoin(f"/manual/{name}", link))
        for name in pages.names()
        for link in re.findall(r'<(?:a href|img src)="(?!https?:)([^"]+)"', pages.page(name).html)
    }
    assert ("first-run", "/manual/images/review.png") in links
    assert [link for link in sorted(links) if broken(client, link[1])] == []


def test_the_contents_list_every_page(client):
    listed = re.findall(r'href="([\w-]+)"', client.get("/manual", follow=True).text)
    assert pages.names() - set(listed) == {pages.CONTENTS}


def test_every_link_from_a_page_to_the_manual_opens(client):
    text = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    links = set(re.findall(r"""url ['"]manual-page['"] ['"]([\w-]+)['"] %}(#[\w-]+)?""", text))
    assert len(links) > 10
    assert [link for link in sorted(links) if broken(client, "/manual/" + "".join(link))] == []


def test_only_the_manual_s_own_files_are_served(client):
    assert client.get("/manual/CHANGELOG").status_code == 404
    assert client.get("/manual/images/nothing.png").status_code == 404
