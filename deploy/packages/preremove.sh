#!/bin/sh
# Runs while the program is still there to take out its hooks and tell the server. It never fails the removal.

# dpkg says "remove", and rpm how many versions will be left. Anything else is an upgrade.
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0

if ! /usr/bin/chainwatch-emit uninstall --managed; then
  echo "chainwatch-emit: the managed installation was not fully removed. Hooks that are left let every call pass, unwatched." >&2
fi

# A package does not change home directories, so it can only say whose agents may still name the program.
getent passwd | while IFS=: read -r user _ _ _ _ home _; do
  if [ -f "$home/.chainwatch-emit/config.yaml" ]; then
    echo "chainwatch-emit: $user has an installation of their own. MCP servers that it wrapped in /usr/bin/chainwatch-emit" \
      "will not start until $user runs \"uninstall\" or \"install\" with another copy of the program." >&2
  fi
done
exit 0
