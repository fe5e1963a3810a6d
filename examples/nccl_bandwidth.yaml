# Measures NCCL's all-gather between machines. docs/networks.md has the figures that Google publishes.
#   gkenap job submit --file examples/nccl_bandwidth.yaml --node-pool POOL --wait
#   gkenap job logs nccl-bandwidth --rank 0 | grep -E 'GB/s|Using network'
# The image is for x86. On A4X and A4X Max, give an Arm image of PyTorch with --image.
name: nccl-bandwidth
num-nodes: 2
image: pytorch/pytorch:2.9.0-cuda12.8-cudnn9-runtime
time-limit: 20m
env:
  NCCL_DEBUG: INFO
  NCCL_DEBUG_SUBSYS: INIT
command:
- torchrun
- --no-python
- python
- -c
- |
  import os, time, torch, torch.distributed as dist

  torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
  dist.init_process_group("nccl")
  ranks = dist.get_world_size()

  def seconds_each(whole, part, times):
      start = time.perf_counter()
      for _ in range(times):
          dist.all_gather_into_tensor(whole, part)
      torch.cuda.synchronize()
      return (time.perf_counter() - start) / times

  for mib in (64, 512, 8192):
      part = torch.zeros(mib * 2**20 // 4 // ranks, device="cuda")
      whole = torch.empty(part.numel() * ranks, device="cuda")
      seconds_each(whole, part, 5)  # The first calls also make the connections.
      seconds = seconds_each(whole, part, 20)
      if dist.get_rank() == 0:
          # Bus bandwidth, as NVIDIA's nccl-tests define it.
          print(f"{mib} MiB: {whole.nbytes / seconds * (ranks - 1) / ranks / 1e9:.1f} GB/s on {ranks} GPUs")
  dist.destroy_process_group()
