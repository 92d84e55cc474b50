name: site

# Run this from the Actions tab. It replaces the branch gh-pages, which Pages serves once it is chosen under
# Settings, Pages. It is a branch because Colab opens notebooks only from a repository.
on:
  workflow_dispatch:

permissions:
  contents: write

concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v5
        with:
          node-version-file: package.json
      - run: make site REPOSITORY="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: |
          git switch --orphan gh-pages-new
          git --work-tree site add --all --force
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --quiet --message "The site at $GITHUB_SHA"
          git push --force origin HEAD:gh-pages
