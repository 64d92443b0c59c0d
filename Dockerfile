# One server: of a team with AFTERWORD_DATABASE_URL, or else of a local store in /data. See docs/deployment.md.
FROM python:3.11-slim-trixie AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/afterword \
    && /opt/afterword/bin/pip install --no-cache-dir '.[cache,postgres]'
# The server never downloads anything. The files are checked against their hashes.
RUN /opt/afterword/bin/python -c "from pathlib import Path; from afterword.embeddings import download as model; \
model.download(Path('/opt/afterword/models', model.DEFAULT_MODEL), int)" \
    && chmod -R a+rX /opt/afterword/models

FROM python:3.11-slim-trixie
# tini passes SIGTERM on, and reaps what git leaves in the background.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --create-home afterword \
    && install -d -o afterword -g afterword -m 700 /data
COPY --from=build /opt/afterword /opt/afterword
COPY deploy/entrypoint /opt/afterword/bin/entrypoint
ENV PATH=/opt/afterword/bin:$PATH \
    AFTERWORD_HOME=/data \
    AFTERWORD_HOST=0.0.0.0 \
    AFTERWORD_JSON_LOGS=true
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 7394
# By the data dir's socket, so it holds for any port, and with TLS.
HEALTHCHECK --interval=10s --timeout=8s --start-period=120s \
    CMD ["python", "-c", "import os, sys; from afterword.hook.transport import exchange; sys.exit(exchange(os.environ['AFTERWORD_HOME'], 'GET', '/health', b'', {}, 6)[0] != 200)"]
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["serve"]
