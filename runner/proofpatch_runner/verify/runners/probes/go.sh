#!/bin/bash
# Stands in for go, and has `go test` write its events down.
home=${0%/shims/*}
go=$(PATH=${PATH//$home\/shims:/} command -v go)
[[ $1 == test && -z $PROOFPATCH_INSIDE && " $* " != *" -c "* ]] || exec "$go" "$@"
export PROOFPATCH_INSIDE=go
shift

as_text() {
    sed -E '/^\{"/ { /"Output":"/!d; /"Output":"(=== | *--- PASS)/d; s/^.*"Output":"(([^"\\]|\\.)*)".*$/\1/; s/\\n$//
                     s/\\t/\t/g; s/\\u003c/</g; s/\\u003e/>/g; s/\\u0026/\&/g; s/\\(["\\])/\1/g }'
}

show=as_text arguments=() packages=()
while IFS= read -r package; do
    [[ $package/ == "$PWD"/* && -d $package ]] && packages+=(".${package#"$PWD"}")
done <<<"$PROOFPATCH_GO_PACKAGES"
while (($#)) && [[ $1 != -args ]]; do
    case $1 in
        -failfast | --failfast) ;;
        -json | --json) show=cat ;;
        ./...) arguments+=("${packages[@]:-./...}") ;;
        *) arguments+=("$1") ;;
    esac
    shift
done

events=$home/go-$$.jsonl
"$go" list -m -f '{"Action":"module","Package":"{{.Path}}","Output":"{{.Dir}}"}' >"$events" 2>/dev/null
"$go" test -json "${arguments[@]}" ${PROOFPATCH_GO_TESTS:+"-run=$PROOFPATCH_GO_TESTS"} "$@" | tee -a "$events" | $show
code=${PIPESTATUS[0]}
echo '{"Action":"ended"}' >>"$events"
grep -qE '^FAIL|"Action":"fail"' "$events" || exit "$code"
