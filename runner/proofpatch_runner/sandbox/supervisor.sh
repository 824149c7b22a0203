# Process 1 of every sandbox. It runs one script at a time, and ends when the host hangs up or after $1 seconds.
#
#   request   MARK SIZE \n SCRIPT \0, then SIZE bytes for the script's standard input
#   cancel    an empty line
#   reply     the script's output, then MARK and the exit code in three digits
#
# With a SIZE of -1 the script has the channel to itself. After the reply, whatever it left unread is
# dropped up to a line with MARK, and the reply's ending is repeated.

# `kill -1` signals every process in sight, which is only right in a process namespace of our own.
[ $$ = 1 ] || exit 1
exec 3<&0 2>/dev/null

while read -rt $(($1 - SECONDS)) mark size; do
    [ "$size" ] || continue
    IFS= read -rd '' script
    if ((size < 0)); then
        (eval "$script") 3<&-
    elif ((size)); then
        dd bs=256K iflag=count_bytes,fullblock count="$size" |
            { (eval "$script") 2>&1; code=$?; cat >/dev/null; exit $code; }
    else
        { read -ru 3 -t $(($1 - SECONDS)); kill -KILL -1; } &
        (eval "$script") </dev/null 2>&1 3<&-
    fi
    code=$?
    kill -KILL -1
    wait
    # Orphans are not waited for, and take a moment to die.
    for ((tries = 200; tries--; )); do kill -KILL -1 && sleep 0.005 || break; done
    printf '%s%03d' "$mark" $code
    ((size < 0)) && grep -aqF "$mark" && printf '%s%03d' "$mark" $code
    ((SECONDS < $1)) || break
done
