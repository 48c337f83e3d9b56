from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError


def show_refusal(form: forms.BaseForm, error: ValidationError) -> None:
    """Beside its field, if the form has that field."""
    for name, errors in error.update_error_dict({}).items():
        form.add_error(name if name in form.fields else NON_FIELD_ERRORS, ValidationError(errors))
