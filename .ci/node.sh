# Sourced by the other scripts: puts Node.js 22 on the path, and installs it below $tools if need be.
PATH=$tools/node/bin:$PATH
node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null ||
  { micromamba create -y -q -p "$tools/node" -c conda-forge nodejs=22 && hash -r; }
