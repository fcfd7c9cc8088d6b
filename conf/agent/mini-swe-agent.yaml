# mini-swe-agent. Its one tool is a shell, so it plays through the script below. It calls the model `id` through the lab.
id: anthropic/claude-sonnet-5-5
version: 2.4.6
install: pipx install mini-swe-agent==$VERSION
command:
  - mini
  - --yolo
  - --exit-immediately
  - --cost-limit=0
  - --model=$DISCOVERLAB_LITELLM
  - --config=mini.yaml
  - --config=$HOME/lab.yaml
  - --task
  - Run `python ~/lab.py task`, and do that task to its end. Use your shell for any analysis.
env:
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
  GEMINI_API_BASE: $DISCOVERLAB_URL/v1beta
files:
  # Its own prompt is about mending a repository, and it shows 10,000 characters of an output, on one line.
  lab.yaml: |
    agent:
      instance_template: |
        {{task}}

        Call one of the lab's tools with `python ~/lab.py TOOL < arguments.json`.
        Each of your replies must call the bash tool, and each command runs in a new shell.
        When the task is over, run `echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT` by itself.
    environment:
      timeout: 86400
    model:
      observation_template: |
        <returncode>{{ output.returncode }}</returncode>{{ output.exception_info or "" }}
        <output>
        {{ output.output | truncate(500000, true, " [cut short]") }}
        </output>
      model_kwargs:
        timeout: 86400
  lab.py: |
    import json, os, sys, urllib.error, urllib.request

    tool = sys.argv[1]
    request = urllib.request.Request(
        os.environ["DISCOVERLAB_URL"] + ("/task" if tool == "task" else "/tools/" + tool),
        None if tool == "task" else sys.stdin.buffer.read(),
        {"Authorization": "Bearer " + os.environ["DISCOVERLAB_TOKEN"]},
    )
    if "--again" in sys.argv:
        request.add_header("Idempotency-Key", os.urandom(8).hex())
    try:
        answer = urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as refusal:
        sys.exit(refusal.read().decode())
    if tool == "task":
        task = json.loads(answer)
        print(task["task"], "\n# Tools", *map(json.dumps, task["tools"]), sep="\n")
    else:
        print(answer)
        if json.loads(answer)["repeated"]:
            print("Here, add --again after the tool's name.")
