# A task of package trial. The test sets dir, where all tasks share a ledger and their locks.
note() { echo "$1|$NOMAD_ALLOC_ID|$NOMAD_ALLOC_NAME|$NODE|$2|" >>"$dir/ledger"; }
write_word() {
  echo "$$-$1" >"$NOMAD_ALLOC_DIR/data/word"
  note wrote "$$-$1"
}

# A stop waits until the start is in the ledger whole.
trap 'stopping=yes' INT
note started $$
case $ROLE in
batch)
  sleep "0.$(($$ % 3 * 4))"
  note done
  exit 0
  ;;
writer | sticky)
  exec 9>"$dir/$NODE-$NOMAD_ALLOC_NAME"
  flock -n 9 || note overlapped
  ;;
esac
if [ "$ROLE" = sticky ]; then
  note found "$(cat "$NOMAD_ALLOC_DIR/data/word" 2>/dev/null)"
  write_word first
fi

sleep 86400 9>&- &
trap 'stopping=yes; kill $!' INT
[ -n "$stopping" ] || wait
if [ "$ROLE" = sticky ]; then
  sleep 1 9>&-
  write_word last
fi
note stopped
