FROM python:3.12-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# Dependencies first, so that a change of code reuses their layer.
COPY requirements.txt /source/
RUN pip install --requirement /source/requirements.txt
COPY . /source
RUN pip install --no-deps /source && useradd --uid 10001 --create-home spendweb

USER 10001
WORKDIR /home/spendweb
EXPOSE 8000 4317
ENTRYPOINT ["spendweb"]
CMD ["run", "web", "--host", "0.0.0.0"]
