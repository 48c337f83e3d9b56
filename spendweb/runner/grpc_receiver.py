"""The process that takes OTLP over gRPC."""

import sys

import django

if __name__ == "__main__":
    django.setup()

    from spendweb.api.otlp_grpc import serve

    host, _, port = sys.argv[1].rpartition(":")
    serve(host.strip("[]"), int(port))
