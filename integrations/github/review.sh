#!/usr/bin/env bash
# One of the action's two jobs.
set -euo pipefail

case $RESTITCH_MODE in
    save | post) ;;
    *) echo "the input 'mode' is '$RESTITCH_MODE'; give 'save' or 'post'" >&2 && exit 2 ;;
esac

folder=$RUNNER_TEMP/restitch-review
if [ "${RESTITCH_CARRIER:-}" = cache ]; then
    # A cache is found by its path, which must be the same on every runner.
    folder=.restitch-review
    [ "$RESTITCH_MODE" = post ] || rm -rf "$folder"
fi
mkdir -p "$folder"
command=(restitch review "--$RESTITCH_MODE" "$folder/review.json")
# xargs honours quotes, and unlike eval it runs nothing that the words hold.
words=$(xargs printf '%s\n' <<<"$RESTITCH_ARGS")
while IFS= read -r word; do
    [ -z "$word" ] || command+=("$word")
done <<<"$words"

status=0
"${command[@]}" || status=$?
if [ $status = 1 ] && [ "$RESTITCH_MODE $RESTITCH_FAIL_ON_FINDINGS" != "post true" ]; then
    status=0
fi
exit $status
