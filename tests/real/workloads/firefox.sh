#!/bin/sh
# Renders the page $1 with a new profile that has no reason to use the network.
mkdir profile
while read -r name value; do
    echo "user_pref(\"$name\", $value);"
done >profile/user.js <<END
browser.dom.window.dump.enabled true
network.dns.disabled true
network.captive-portal-service.enabled false
network.connectivity-service.enabled false
datareporting.policy.dataSubmissionEnabled false
browser.safebrowsing.update.enabled false
extensions.update.enabled false
app.normandy.enabled false
END
exec firefox-esr --headless --offline --profile profile --screenshot "$PWD/page.png" "file://$1"
