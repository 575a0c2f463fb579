# Sourced by the other scripts: puts Helm on the path, and installs it below $tools if need be.
helm_version=4.2.0
PATH=$tools/helm-$helm_version/bin:$PATH
[ -x "$tools/helm-$helm_version/bin/helm" ] ||
  { micromamba create -y -q -p "$tools/helm-$helm_version" -c conda-forge "kubernetes-helm=$helm_version" && hash -r; }
