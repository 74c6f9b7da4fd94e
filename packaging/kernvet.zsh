#compdef kernvet
# Completes commands, flags and built-in problems from what the program itself lists.
if (( CURRENT == 2 )); then
    compadd -- ${(f)"$($words[1] --help | sed -n 's/^  \([a-z-]*\) .*/\1/p')"}
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(f)"$($words[1] $words[2] --help 2>/dev/null | sed -n 's/^  \(-[-a-zA-Z]*\) .*/\1/p')"}
else
    if (( CURRENT == 3 )) && [[ $words[2] == (verify|lint|optimize|problems) ]]; then
        compadd -- ${(f)"$($words[1] problems | sed -n '/^$/q; s/ .*//p')"}
    fi
    _files
fi
