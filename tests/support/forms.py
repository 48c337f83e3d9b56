"""Sending a page's forms as a browser would, with their hidden inputs and the values that they already hold."""

from html.parser import HTMLParser

from django.test import Client


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.forms, self.form, self.select, self.textarea = [], None, None, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = None if "disabled" in given else given.get("name")
        if tag == "form" and given.get("method") == "post":
            self.form = {"url": given.get("action"), "values": {}, "buttons": []}
            self.forms.append(self.form)
        elif self.form is None:
            return
        elif tag == "button" and name:
            self.form["buttons"].append((name, given.get("value", "")))
        elif tag == "input" and name and given.get("type") != "file":
            is_tickable = given.get("type") in ("checkbox", "radio")
            if not is_tickable or "checked" in given:
                self.form["values"].setdefault(name, []).append(given.get("value", "on" if is_tickable else ""))
        elif tag == "textarea":
            self.textarea = name
        elif tag == "select":
            self.select = name and (name, "multiple" in given)
        elif tag == "option" and self.select:
            name, is_multiple = self.select
            if is_multiple and "selected" in given:
                self.form["values"].setdefault(name, []).append(given["value"])
            elif not is_multiple and ("selected" in given or name not in self.form["values"]):
                self.form["values"][name] = [given["value"]]

    def handle_data(self, data):
        if self.textarea:
            self.form["values"][self.textarea] = [data.removeprefix("\n")]

    def handle_endtag(self, tag):
        self.textarea = None
        if tag == "form":
            self.form = None


class OpenForm:
    """A form in a tab that stays open. `send` may be called again, as by a double click."""

    def __init__(self, page, action=None):
        """The first form with this action name or URL; without one, the first that is not for signing out."""
        self.client = page.client
        previews_first = sorted(_Forms(page.text).forms, key=lambda form: "confirm" not in dict(form["buttons"]))
        for form in previews_first:
            actions = [*form["values"].get("action", ()), *(v for n, v in form["buttons"] if n == "action")]
            if action in (*actions, form["url"]) if action else form["url"] != "/logout":
                break
        else:
            raise AssertionError(f"The page has no form for {action}.")
        self.url = form["url"] or page.wsgi_request.get_full_path()
        self.values = form["values"] | ({"action": action} if action in actions else {})
        self.values |= {name: value for name, value in form["buttons"] if name == "confirm"}

    def send(self, **values):
        """None or False unticks a box."""
        data = {
            name: value for name, value in (self.values | values).items() if value is not None and value is not False
        }
        return self.client.post(self.url, data)


def submit(client, url, action=None, /, **values):
    """Open the page, change these values and send the form. Returns the reply, which may be a preview."""
    return OpenForm(client.get(url), action).send(**values)


def confirm(preview, action=None):
    assert 'name="confirm"' in preview.text, "The reply is not a preview."
    return OpenForm(preview, action).send()


def save(client, url, action=None, /, **values):
    """`submit`, and then `confirm` if the reply is a preview."""
    reply = submit(client, url, action, **values)
    return confirm(reply, action) if 'name="confirm"' in reply.text else reply
