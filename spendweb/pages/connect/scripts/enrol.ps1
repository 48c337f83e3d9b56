# Connects this machine's user to Spendweb. It is safe to run again, and then also updates the client.
# Run it as the signed-in user. Their address is SPENDWEB_EMAIL, their Windows sign-in name or git's user.email.
$ErrorActionPreference = 'Stop'
if ([Environment]::UserName -match '^SYSTEM$|\$$') { throw 'Run this as the signed-in user, not as the system.' }
$env:SPENDWEB_ENROLMENT_KEY = {{ key }}
& ([scriptblock]::Create((Invoke-RestMethod {{ installer }}))) enrol
