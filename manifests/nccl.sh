# Sets NCCL up for the node's plugin, and then becomes the job's program. The image's bash reads it, since Google's
# scripts need bash. gkenap/jobs/network/nccl.py gives the first four arguments. Comments are not sent to the cluster.
gk_awaited=$1 gk_settings=$2 gk_libraries=$3 gk_names=$4
shift 4

# The plugin's installer and the job reach a new node together.
if [ -n "$gk_awaited" ] && [ ! -e "$gk_awaited" ]; then
  echo "gkenap: waiting for the NCCL plugin to be installed on this node" >&2
  for gk_second in {1..600}; do [ -e "$gk_awaited" ] && break; sleep 1; done
  if [ ! -e "$gk_awaited" ]; then
    echo "gkenap: there is still no $gk_awaited; have the installer's Pod in kube-system looked at" >&2
    exit 1
  fi
  # It may still be copying the other files.
  sleep 5
fi

gk_own=()
for gk_name in $gk_names; do gk_own+=("$gk_name=${!gk_name}"); done
if [ -e "$gk_settings" ]; then source "$gk_settings" || exit; fi
export LD_LIBRARY_PATH=$gk_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# The job's own variables win. Its library path comes first, but must still lead to the plugin.
for gk_pair in "${gk_own[@]}"; do
  export "$gk_pair" 2>/dev/null
  [ "${gk_pair%%=*}" != LD_LIBRARY_PATH ] || LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$gk_libraries
done
exec -- "$@"
