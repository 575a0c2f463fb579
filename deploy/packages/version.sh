#!/bin/sh
# Spells a version so that dpkg and rpm order it as Go does. Both sort a tilde before everything, and keep the dash for a revision.
# A commit's pre-release starts with a digit and gets two tildes, because rpm would sort it after "rc".
echo "${1#v}" | sed -E 's/^([0-9.]+)-([0-9])/\1~~\2/; s/^([0-9.]+)-/\1~/; s/-/./g'
