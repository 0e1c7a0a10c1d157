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
    # With none, every table is captured. To choose, list them like this, or run `discover --write`:
    #   - resource: {name: CRM/Deals}
    bindings:
