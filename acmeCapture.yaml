# A Flow catalog, which the commands read too. Every setting is in docs/settings.md.
captures:
  acmeCo/airtable:
    endpoint:
      connector:
        image: source-airtable-native:local
        config:
          credentials:
            credentials_title: Private App Credentials
            # The commands fill this in from the environment. Flow does not: it uses sops.
            access_token: "${AIRTABLE_TOKEN}"
    # Also captures every table that is not listed, now or later.
    autoDiscover: {addNewBindings: true}
    # `source-airtable-native discover --write` fills these in.
    bindings: []
