from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "spendweb.accounts"

    def ready(self) -> None:
        from allauth.mfa import signals

        from spendweb import encryption
        from spendweb.accounts import two_factor

        encryption.OTHER_STORES.append(two_factor.read_secrets)
        # allauth's own views make these changes, and signals are the only hook that they offer.
        signals.authenticator_added.connect(two_factor.audit_added)
        signals.authenticator_removed.connect(two_factor.audit_removed)
        signals.authenticator_reset.connect(two_factor.audit_reset)
