# Completes commands, flags and built-in problems from what the program itself lists.
_kernvet() {
    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} choices=
    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n 's/^  \([a-z-]*\) .*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(-[-a-zA-Z]*\) .*/\1/p')
    elif ((COMP_CWORD == 2)) && [[ $command =~ ^(verify|lint|optimize|problems)$ ]]; then
        choices=$("$1" problems | sed -n '/^$/q; s/ .*//p')
        mapfile -t COMPREPLY < <(compgen -f -W "$choices" -- "$word")
        compopt -o filenames 2>/dev/null
        return 0
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _kernvet kernvet
