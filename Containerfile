# An image for `bestframe serve` and `bestframe watch`. docs/container.md says how to build and run it.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 tini \
 && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY . /source
ARG EXTRAS=s3
RUN python3 -m venv /opt/bestframe && /opt/bestframe/bin/pip install --no-cache-dir "/source[$EXTRAS]"

FROM python
COPY --from=build /opt/bestframe /opt/bestframe
# Any user may write to /state, so that `--user` can name the owner of the videos.
RUN useradd --uid 10001 --no-create-home --home-dir /state bestframe && install -d -m 1777 /state
ENV PATH=/opt/bestframe/bin:$PATH \
    BESTFRAME_DATA=/state/data \
    BESTFRAME_CACHE=/state/cache \
    HF_HOME=/state/huggingface
USER 10001
VOLUME /state
EXPOSE 8765
# tini passes signals on, and collects the processes that `--exec` commands leave behind.
ENTRYPOINT ["tini", "--", "bestframe"]
# It refuses to start on this address until BESTFRAME_TOKEN is set.
CMD ["serve", "--host", "0.0.0.0"]
