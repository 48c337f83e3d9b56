from spendweb.connectors.otlp_refusals import strangers_were_refused

__all__ = ["strangers_were_refused"]
