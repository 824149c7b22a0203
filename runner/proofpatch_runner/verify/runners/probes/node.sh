#!/bin/bash
# Stands in for node, so that the probe is loaded even where a script sets NODE_OPTIONS.
home=${0%/shims/*}
node=$(PATH=${PATH//$home\/shims:/} command -v node)
[[ $NODE_OPTIONS == *"$home"* ]] || export NODE_OPTIONS="--require $home/preload.cjs $NODE_OPTIONS"

options_start=0
[[ $1 == */tsx || $1 == */tsx/* ]] && options_start=1
own_runner= named=0 directed=0
for argument; do
    case $argument in
        --test) own_runner=1 ;;
        --test-reporter-destination*) ((directed += 1)) ;;
        --test-reporter*) ((named += 1)) ;;
    esac
done
if [[ $own_runner && ($1 == -* || $options_start == 1) && -z $PROOFPATCH_INSIDE ]] && [[ $("$node" --help) == *--test-reporter* ]]; then
    export PROOFPATCH_INSIDE=node
    reporters=("--test-reporter=$home/reporter.cjs" --test-reporter-destination=stdout)
    ((named)) || reporters+=(--test-reporter=spec)
    ((directed)) || reporters+=(--test-reporter-destination=stdout)
    set -- "${@:1:options_start}" "${reporters[@]}" "${@:options_start+1}"
fi
exec "$node" "$@"
