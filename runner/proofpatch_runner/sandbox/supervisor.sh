# Process 1 of every sandbox. It runs one script at a time and ends when the host hangs up.
#
#   request   MARK SIZE \n SCRIPT \0, then SIZE bytes for the script's standard input
#   cancel    an empty line
#   reply     the script's output, then MARK and the exit code in three digits

# `kill -1` signals every process in sight, which is only right in a process namespace of our own.
[ $$ = 1 ] || exit 1
exec 3<&0 2>/dev/null

while read -r mark size; do
    [ "$size" ] || continue
    IFS= read -rd '' script
    if ((size)); then
        head -c "$size" | { (eval "$script") 2>&1; code=$?; cat >/dev/null; exit $code; }
    else
        { read -ru 3; kill -KILL -1; } &
        (eval "$script") </dev/null 2>&1 3<&-
    fi
    code=$?
    kill -KILL -1
    wait
    printf '%s%03d' "$mark" $code
done
