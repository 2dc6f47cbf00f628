#compdef gtracectl gtraced
# zsh completion for gtracectl, which is asked each time, and for gtraced.

if [[ $service == gtraced ]]; then
	_gnu_generic
	return
fi

local -a before lines candidates schemes
local line
before=("${(@Q)words[2,CURRENT-1]}")
compset -P 1 '--[^=]##=' && before+=("${IPREFIX%=}")
lines=(${(f)"$("${${(Q)words[1]}/#\~/$HOME}" __complete "${(@)before/#\~/$HOME}" "$PREFIX" 2>/dev/null)"})

if [[ $lines[1] == $'\t' ]]; then
	_files
	return
fi
for line in "${(@u)lines}"; do
	if [[ $line == *: ]]; then
		schemes+=("${line//:/\\:}")
	else
		candidates+=("${${${line//\\/\\\\}//:/\\:}/$'\t'/:}")
	fi
done
_describe gtracectl candidates -- schemes -S ''
