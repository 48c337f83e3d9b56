"""Form rendering, and the fields that several pages use."""

from datetime import date
from typing import Any

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.forms.renderers import TemplatesSetting
from django.utils.html import format_html
from django.utils.safestring import SafeString

from spendweb.accounts import addresses, teams
from spendweb.accounts.models import User
from spendweb.sheets import MAX_BYTES


class Renderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ field.as_field_group }}` match the stylesheet."""

    form_template_name = "components/form.html"
    field_template_name = "components/field.html"


class DayField(forms.DateField):
    widget = forms.DateInput(attrs={"type": "date"}, format="%Y-%m-%d")

    def validate(self, value: date | None) -> None:
        super().validate(value)
        if value and not teams.BEGINNING <= value <= teams.LAST_POSSIBLE_DAY:
            raise ValidationError("Enter a date between 1970 and 2199.")


class PersonField(forms.EmailField):
    """The email address of an existing person. The page may offer a datalist with the id "addresses"."""

    widget = forms.EmailInput(attrs={"list": "addresses", "autocomplete": "off"})

    def clean(self, value: Any) -> User | None:
        if not (email := super().clean(value)):
            return None
        if owner := addresses.owner_of(email):
            return owner
        raise ValidationError("Nobody has this email address. Check it, or add the person first.")


class RowField(forms.IntegerField):
    """The id of the table row whose button was pressed."""

    widget = forms.HiddenInput

    def __init__(self) -> None:
        super().__init__(min_value=1, max_value=2**63 - 1)


class _CarryingFileInput(forms.FileInput):
    """Carries the file from the preview to the confirmation, so that the server keeps nothing of an abandoned one."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> bytes | None:
        if upload := files.get(name):
            upload.seek(0)
            return bytes(upload.read(MAX_BYTES + 1))
        try:
            return str(signing.loads(data.get(f"{name}_carried", ""), salt=__name__)).encode("latin-1")
        except signing.BadSignature:
            return None

    def use_required_attribute(self, initial: Any) -> bool:
        return False

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chooser = super().render(name, None, attrs, renderer)
        if not value or len(value) > MAX_BYTES:
            return chooser
        carried = signing.dumps(value.decode("latin-1"), salt=__name__, compress=True)
        return format_html(
            '{}<input type="hidden" name="{}_carried" value="{}">'
            '<div class="helptext">The file that you chose is kept, unless you choose another.</div>',
            chooser,
            name,
            carried,
        )


class PreviewedFileField(forms.Field):
    """A file for a change that has a preview. Its cleaned value is the file's bytes."""

    def __init__(self, *, accept: str = ".csv,.tsv,.txt", **options: Any) -> None:
        refusal = f"Choose a file that is not empty and has at most {MAX_BYTES // 2**20} MB."
        super().__init__(widget=_CarryingFileInput({"accept": accept}), error_messages={"required": refusal}, **options)

    def validate(self, value: bytes | None) -> None:
        if not value or len(value) > MAX_BYTES:
            raise ValidationError(self.error_messages["required"], code="required")
