# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Bash completion for kgcctl. Commands, options and keys come from kgcctl itself.

_kgcctl_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_kgcctl_pid() {
	local word

	for word in "${COMP_WORDS[@]:2:COMP_CWORD-2}"; do
		[[ ! $word =~ ^[0-9]+$ ]] || echo "$word"
	done
}

_kgcctl() {
	local kgcctl=${COMP_WORDS[0]} command=${COMP_WORDS[1]} help pid
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}

	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_kgcctl_offer -W "$("$kgcctl" --help | awk '/^  / { print $1 }')"
		return
	fi

	help=$("$kgcctl" "$command" --help 2>/dev/null) || return
	if [[ $previous == --backend ]]; then
		_kgcctl_offer -W 'kernel user auto'
	elif [[ $previous =~ ^(-o|--output|--since|--from|--evidence)$ ]]; then
		return
	elif [[ $current == -* ]]; then
		_kgcctl_offer -W "$(sed -En 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")"
	elif [[ $command == run ]]; then
		[[ $previous != run && $previous != --* ]] || _kgcctl_offer -c
	elif read -r pid < <(_kgcctl_pid); then
		[[ $command == [gs]et ]] || return
		_kgcctl_offer -W "$("$kgcctl" get "$pid" 2>/dev/null | cut -d= -f1)"
		if [[ $command == set ]]; then
			COMPREPLY=("${COMPREPLY[@]/%/=}")
			compopt -o nospace 2>/dev/null || true
		fi
	elif [[ ${help%%$'\n'*} == *PID* ]]; then
		_kgcctl_offer -W "$("$kgcctl" list 2>/dev/null | awk 'NR > 1 { print $1 }')"
	fi
}

complete -o default -F _kgcctl kgcctl
