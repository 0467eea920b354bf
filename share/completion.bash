# Completion for fusewire and fusewired, read from their --help.
# shellcheck shell=bash

_fusewire_commands() {
    "$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p'
}

# Where this offers nothing, bash offers files, also after the = of x=data.npy.
_fusewire() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 commands command word options choices
    commands=$(_fusewire_commands "$program")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]] && command=$word && break
    done

    # A line for each: its name, and what its value is called if it takes one.
    options=$("$program" ${command:+"$command"} --help 2>/dev/null |
        sed -nE 's/^ {2,6}(-., )?(--[a-z-]+)( [^ ]+)?( .*)?$/\2\3/p')
    if [[ $previous == --* && $options == *"$previous "* ]]; then
        word=${options#*"$previous "}
        word=${word%%$'\n'*}
        [[ $word == *'|'* ]] && choices=${word//|/ }
    elif [[ $current == -* ]]; then
        choices=$(cut -d ' ' -f 1 <<<"$options")
    elif [[ ! $command ]]; then
        choices=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices%:N}" -- "$current")
}

complete -o default -F _fusewire fusewire fusewired
