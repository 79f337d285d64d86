# An image with the plugins that a project's settings and mkt.lock name. From the project's root:
#
#   docker build --build-arg MKT_PACKAGE=git+https://HOST/PATH@TAG .
FROM python:3.13

# A URL, never a package name: those on PyPI belong to other projects.
ARG MKT_PACKAGE
RUN python -m venv /opt/mkt \
    && /opt/mkt/bin/pip install --no-cache-dir "mkt-marketplace @ ${MKT_PACKAGE:?}" \
    && ln -s /opt/mkt/bin/mkt /usr/local/bin/mkt

# Claude Code must later run as this user and in this folder, as install records name both.
WORKDIR /workspace
COPY .claude/settings.json .claude/mkt.lock .claude/
RUN --mount=type=cache,target=/var/cache/mkt MKT_CACHE_DIR=/var/cache/mkt mkt sync --locked --lean
