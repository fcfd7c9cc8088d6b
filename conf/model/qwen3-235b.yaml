id: deepinfra/Qwen/Qwen3-235B-A22B-Instruct-2507
formerly: together_ai/Qwen/Qwen3-235B-A22B-Instruct-2507-tput
