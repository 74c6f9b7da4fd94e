# Completes commands, flags and built-in problems from what the program itself lists.
function __kernvet_choices
    set -l words (commandline -opc)
    if test (count $words) -eq 1
        kernvet --help | string replace -rf '^  ([a-z-]+) +(.*)' '$1\t$2'
    else if string match -q -- '-*' (commandline -ct)
        kernvet $words[2] --help 2>/dev/null | string replace -rf '^  (-[-a-zA-Z]+) .*' '$1'
    else if test (count $words) -eq 2; and contains -- $words[2] verify lint optimize problems
        kernvet problems | string replace -rf '^([a-z_0-9]+) +(.*)' '$1\t$2'
    end
end
complete -c kernvet -a '(__kernvet_choices)'
