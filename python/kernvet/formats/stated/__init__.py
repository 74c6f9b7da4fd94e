"""What the formats that list their cases share: GPU MODE's tasks, and FlashInfer's workloads."""
