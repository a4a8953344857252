FROM python:3.12.12-slim-trixie

# RHVoice, the Russian voice, is in Debian's non-free section.
RUN sed -i 's/^Components: main$/Components: main non-free/' /etc/apt/sources.list.d/debian.sources \
    && apt-get update \
    && apt-get install --yes --no-install-recommends curl espeak-ng rhvoice rhvoice-russian \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN sh /src/infra/compose/install.sh /src /opt/callstream /opt/asterisk

ENV PATH=/opt/callstream/bin:$PATH \
    CALLSTREAM_HOME=/var/lib/callstream \
    CALLSTREAM_CACHE=/var/cache/callstream \
    HF_HOME=/var/cache/callstream/huggingface \
    OPENBLAS_NUM_THREADS=1

RUN useradd --system --uid 900 --home-dir "$CALLSTREAM_HOME" callstream \
    && install -d -m 700 -o callstream \
        "$CALLSTREAM_HOME" "$CALLSTREAM_HOME/recordings" "$CALLSTREAM_CACHE"
USER callstream
WORKDIR /var/lib/callstream
CMD ["callstream", "--help"]
