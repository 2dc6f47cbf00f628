# bash completion for gtracectl, which is asked each time, and for gtraced.
# shellcheck shell=bash

_gtracectl() {
	local cur prev words cword split
	_init_completion -s -n : || return

	local before=("${words[@]:1:cword-1}") line candidate
	[[ $split == true ]] && before+=("$prev")
	COMPREPLY=()
	while IFS= read -r line; do
		if [[ $line == $'\t' ]]; then
			_filedir
			return
		fi
		# A session's name can hold anything, so it is quoted and never expanded.
		candidate=${line%%$'\t'*}
		[[ $cur == [\"\']* ]] || printf -v candidate %q "$candidate"
		candidate=${candidate//\\,/,}
		[[ $cur == [\"\']* && $candidate == *[\"\'\`\$\\!]* ]] && continue
		[[ $candidate == "${cur#[\"\']}"* ]] && COMPREPLY+=("$candidate")
	done < <("${words[0]/#\~/$HOME}" __complete "${before[@]/#\~/$HOME}" "$cur" 2>/dev/null)

	[[ ${COMPREPLY[0]-} == *: ]] && compopt -o nospace
	__ltrim_colon_completions "$cur"
}

complete -F _gtracectl gtracectl
complete -F _longopt gtraced
