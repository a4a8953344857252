#!/bin/sh
# The image's install steps, apart so that they can be tried with no Docker.
# Usage: install.sh SOURCE VENV ASTERISK_FOLDER
set -eu

python3 -m venv "$2"
"$2/bin/pip" install --quiet --no-cache-dir --constraint "$1/requirements.lock" "$1"
CALLSTREAM_CACHE="$3" "$2/bin/python" -P -c \
    'from callstream.stack.fetch.asterisk import fetch_asterisk; fetch_asterisk()'
