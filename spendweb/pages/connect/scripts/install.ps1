# Installs spendweb-push for this user, in ~\.local\bin, and runs it with the given arguments or else with `setup`.
# The block keeps its settings out of the session that runs this with Invoke-Expression.
& {
    $ErrorActionPreference = 'Stop'
    $bin = Join-Path (Join-Path $HOME '.local') 'bin'
    $suffix = if ($env:OS -eq 'Windows_NT') { '.exe' } else { '' }
    $client = Join-Path $bin "spendweb-push$suffix"
    $variables = @{
        SPENDWEB_URL = {{ url }}
        UV_INSTALL_DIR = $bin
        UV_NATIVE_TLS = '1'
        UV_TOOL_BIN_DIR = $bin
    }
    $before = @{}
    foreach ($name in $variables.Keys) {
        $before[$name] = [Environment]::GetEnvironmentVariable($name)
        Set-Item "env:$name" $variables[$name]
    }
    try {
        # Windows PowerShell would stop at anything that a program prints to standard error, so exit codes decide.
        $ErrorActionPreference = 'Continue'
        if (-not (Test-Path -LiteralPath $client) -or (& $client --version) -ne ('spendweb-push ' + {{ version }})) {
            $uv = (Get-Command uv -CommandType Application -ErrorAction SilentlyContinue | Select-Object -First 1).Path
            if (-not $uv) { $uv = Join-Path $bin "uv$suffix" }
            if (-not (Test-Path -LiteralPath $uv)) {
                Write-Host 'Installing uv, which gives spendweb-push a Python of its own if it needs one.'
                powershell -NoProfile -ExecutionPolicy Bypass -Command 'irm https://astral.sh/uv/install.ps1 | iex'
                if (-not (Test-Path -LiteralPath $uv)) { throw 'uv could not be installed. Install it and try again.' }
            }
            & $uv tool install --quiet --force --compile-bytecode --python '>=3.11' {{ requirement }}
            if ($LASTEXITCODE) { throw 'spendweb-push could not be installed. The reason is above.' }
            if ($bin -notin ($env:PATH -split [IO.Path]::PathSeparator)) { & $uv tool update-shell }
        }
        if ($args.Count) { & $client @args } else { & $client setup }
        if ($LASTEXITCODE) { throw 'spendweb-push did not finish. The reason is above.' }
    } finally {
        foreach ($name in $before.Keys) { Set-Item "env:$name" $before[$name] }
    }
} @args
