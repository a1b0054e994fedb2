# Completion for bash, and for zsh after `autoload bashcompinit && bashcompinit`.
# The commands and options are read from the program's own help.
_switchboard() {
  local current=${COMP_WORDS[COMP_CWORD]} typed=("${COMP_WORDS[@]:1:COMP_CWORD-1}") name words=
  while read -r name; do
    if [[ "${typed[*]} " == "$name "* ]]; then
      # shellcheck disable=SC2086
      [[ $current == -* ]] && words=$("${COMP_WORDS[0]}" $name --help | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*')
      break
    elif ((${#typed[@]} == 0)); then
      words+=" ${name%% *}"
    elif [[ $name == "${typed[*]} "* ]]; then
      words+=" ${name#* }"
    fi
  done < <("${COMP_WORDS[0]}" --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p')
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$current" | sort -u))
}
complete -o default -F _switchboard switchboard
