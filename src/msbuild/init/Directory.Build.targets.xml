<Project>
  <!-- MSBuild reads only the nearest Directory.Build.targets, so this one passes on to the next one up. -->
  <PropertyGroup>
    <_DirectoryBuildTargetsAbove>$([MSBuild]::GetPathOfFileAbove('Directory.Build.targets', '$(MSBuildThisFileDirectory)..'))</_DirectoryBuildTargetsAbove>
  </PropertyGroup>
  <Import Project="$(_DirectoryBuildTargetsAbove)"
          Condition="'$(_DirectoryBuildTargetsAbove)' != '' and '$(_DirectoryBuildTargetsAbove)' != '$(MSBuildThisFileFullPath)'" />

</Project>
